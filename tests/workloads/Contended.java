/** Spins in one thread while another waits for its lock. Prints a line once both have started. */
public class Contended {
    static volatile long turns;

    static synchronized void spin() {
        while (true) {
            turns++;
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        new Thread(Contended::spin, "worker-1").start();
        while (turns == 0) {
            Thread.sleep(1);
        }
        Thread waiter = new Thread(Contended::spin, "worker-2");
        waiter.start();
        while (waiter.getState() != Thread.State.BLOCKED) {
            Thread.sleep(1);
        }
        System.out.println("ready");
    }
}
