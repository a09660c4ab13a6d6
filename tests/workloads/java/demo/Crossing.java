package demo;

/** usage: Crossing LIBRARY MILLISECONDS. Goes from Java to C and back to Java, and from C to the kernel. */
public final class Crossing {
    static long sink;

    static native void down();

    static void up() {
        for (int i = 0; i < 20000; i++) sink = sink * sink + i;
    }

    static void cross() {
        for (int i = 0; i < 50; i++) down();
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        for (Clock clock = new Clock(); clock.milliseconds() < Long.parseLong(arguments[1]);) cross();
    }
}
