package demo;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.LongSupplier;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Everyday uses of the class library. Usage: Ordinary KIND WARM_UP_MILLISECONDS MILLISECONDS */
public final class Ordinary {
    private static final Random RANDOM = new Random(1);
    private static final List<String> WORDS =
        IntStream.range(0, 5000).mapToObj(i -> "word" + RANDOM.nextInt(2000)).toList();
    private static final String TEXT = String.join(" ", WORDS);
    private static final Pattern PAIR = Pattern.compile("(\\w+?)(\\d+)7 (word|name)[1-5]+");
    static long sink;

    static long tree() {
        TreeMap<String, Integer> counts = new TreeMap<>();
        for (int i = 0; i < 10000; i++)
            counts.merge("k" + RANDOM.nextInt(5000), 1, Integer::sum);
        return counts.size();
    }

    static long collections() {
        Map<Integer, List<String>> groups = new HashMap<>();
        PriorityQueue<Integer> queue = new PriorityQueue<>();
        for (String word : WORDS) {
            groups.computeIfAbsent(RANDOM.nextInt(500), key -> new ArrayList<>()).add(word);
            queue.add(RANDOM.nextInt());
        }
        groups.values().forEach(group -> group.sort(Comparator.naturalOrder()));
        long sum = 0;
        while (!queue.isEmpty())
            sum += queue.poll();
        return sum;
    }

    static long streams() {
        return WORDS.stream().filter(word -> !word.endsWith("3")).map(String::toUpperCase)
            .collect(Collectors.groupingBy(word -> word.substring(0, 5), Collectors.counting()))
            .values().stream().mapToLong(Long::longValue).sum();
    }

    static long regex() {
        return PAIR.matcher(TEXT).results().count();
    }

    static long intrinsics() {
        long sum = BigInteger.valueOf(RANDOM.nextLong()).pow(200).bitCount();
        for (String word : WORDS.subList(0, 500)) {
            sum += word.indexOf("rd1") + word.concat("\u20ac").compareTo(word);
            sum += new String(word.toCharArray()).hashCode() + Arrays.hashCode(word.getBytes());
            sum += (long) (Math.pow(sum & 7, 1.5) + Math.sin(sum) + Math.log(word.length()) + sum % 3.7);
        }
        return sum;
    }

    static long checksum(int rounds) {
        long sum = sink;
        for (int i = 0; i < rounds; i++)
            sum = sum * sum + i;
        return sum;
    }

    static String label(long sum) {
        return Long.toOctalString(System.identityHashCode(new long[] {sum}));
    }

    /** Under the Serial collector the loop has no safepoint, and the next ones are all in label(). */
    static long loop() {
        long sum = checksum(WORDS.size());
        return label(sum).length() + sum;
    }

    private static void repeat(LongSupplier work, String milliseconds) {
        long limit = Long.parseLong(milliseconds);
        for (Clock clock = new Clock(); clock.milliseconds() < limit;)
            sink += work.getAsLong();
    }

    public static void main(String[] arguments) {
        LongSupplier work = Map.<String, LongSupplier>of(
            "tree", Ordinary::tree, "collections", Ordinary::collections, "streams", Ordinary::streams,
            "regex", Ordinary::regex, "intrinsics", Ordinary::intrinsics, "loop", Ordinary::loop)
            .get(arguments[0]);
        repeat(work, arguments[1]);
        System.out.println("ready");
        repeat(work, arguments[2]);
    }
}
