package demo;

/**
 * usage: Split MILLISECONDS
 *
 * Spends three quarters of its time in heavy() and one quarter in light(). Both are small enough to be
 * inlined. Each new kind of Step breaks an assumption of the compiled code, so that it is compiled again.
 */
public final class Split {
    static long sink;

    static class Step {
        long apply(long value) { return value + 1; }
    }

    static final class Second extends Step {
        long apply(long value) { return value + 2; }
    }

    static final class Third extends Step {
        long apply(long value) { return value + 3; }
    }

    static long heavy(long value, int rounds) {
        for (int i = 0; i < 3 * rounds; i++) value = value * value + i; // heavy's loop
        return value;
    }

    static long light(long value, int rounds) {
        for (int i = 0; i < rounds; i++) value = value * value + i; // light's loop
        return value;
    }

    static long middle(long value, int rounds) {
        value = heavy(value, rounds); // calls heavy
        return light(value, rounds); // calls light
    }

    static void outer(Step step, int rounds) {
        for (int i = 0; i < 200; i++) sink = step.apply(middle(sink, rounds)); // calls middle
    }

    public static void main(String[] arguments) {
        long limit = Long.parseLong(arguments[0]);
        Clock clock = new Clock();
        System.out.println("ready");
        for (long used = 0; used < limit; used = clock.milliseconds()) {
            Step step = used < limit / 3 ? new Step() : used < 2 * limit / 3 ? new Second() : new Third();
            outer(step, 2000); // calls outer
        }
    }
}
