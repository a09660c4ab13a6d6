package demo;

import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

/**
 * usage: Churn MILLISECONDS LIFETIME
 *
 * Loads, runs and unloads classes that differ only in their number, so that each is likely to take the
 * place of an earlier one. Those with even numbers run under even(), and the others under odd().
 * Each runs for LIFETIME milliseconds, and the last one is still running when the JVM halts.
 */
public final class Churn {
    static long sink;
    static Object garbage;

    public static final class Plugin0000 implements LongUnaryOperator {
        public long applyAsLong(long value) {
            for (int i = 0; i < 2000; i++) value = value * value + i;
            return value;
        }
    }

    static final class Loader extends ClassLoader {
        LongUnaryOperator load(String code, int number) throws Exception {
            String renamed = code.replace("Plugin0000", "Plugin" + (1000 + number % 9000));
            byte[] bytes = renamed.getBytes(StandardCharsets.ISO_8859_1);
            return (LongUnaryOperator) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static void run(LongUnaryOperator plugin, long lifetime) {
        for (Clock clock = new Clock(); clock.milliseconds() < lifetime; garbage = new long[20000])
            for (int i = 0; i < 50; i++) sink = plugin.applyAsLong(sink);
    }

    static void even(LongUnaryOperator plugin, long lifetime) { run(plugin, lifetime); }

    static void odd(LongUnaryOperator plugin, long lifetime) { run(plugin, lifetime); }

    public static void main(String[] arguments) throws Exception {
        byte[] bytes = Churn.class.getResourceAsStream("Churn$Plugin0000.class").readAllBytes();
        String code = new String(bytes, StandardCharsets.ISO_8859_1);
        long limit = Long.parseLong(arguments[0]), lifetime = Long.parseLong(arguments[1]);
        Clock clock = new Clock();
        for (int number = 0; clock.milliseconds() < limit; number++) {
            System.gc();
            // Lets a profiler read a class that is unloaded but not yet overwritten.
            if (number % 4 == 0) Thread.sleep(lifetime < 100 ? 100 : 0);
            if (number % 2 == 0) even(new Loader().load(code, number), lifetime);
            else odd(new Loader().load(code, number), lifetime);
        }
        Runtime.getRuntime().halt(0);
    }
}
