package demo;

import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Gets a chain of calls compiled, and then naps at the end of it for ever, for jstack to look at. */
public final class Sleeper {
    static volatile long nap;

    static void rest() {
        do LockSupport.parkNanos(nap);
        while (nap > 0);
    }

    static int descend(int depth) {
        if (depth == 0) rest();
        return depth == 0 ? 0 : descend(depth - 1) + 1;
    }

    static void visit(List<Integer> depths) {
        depths.stream().map(depth -> depth + 1).forEach(Sleeper::descend);
    }

    public static void main(String[] arguments) {
        List<Integer> depths = List.of(3);
        for (int i = 0; i < 300000; i++) visit(depths);
        nap = 2_000_000;
        System.out.println("ready");
        visit(depths);
    }
}
