import java.util.concurrent.ConcurrentHashMap;

/** Threads that share a map, collect garbage and dereference null, which the JVM takes as SIGSEGV. */
public class Pool {
    static final ConcurrentHashMap<Integer, Integer> counts = new ConcurrentHashMap<>();
    static int[] missing;

    static void count() {
        for (int i = 0; i < 100; i++) {
            try {
                missing[0] = i;
            } catch (NullPointerException expected) {
                counts.merge(i % 10, 1, Integer::sum);
            }
        }
        System.gc();
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread other = new Thread(Pool::count);
        other.start();
        count();
        other.join();
        for (int key = 0; key < 10; key++)
            if (counts.get(key) != 20)
                throw new AssertionError(counts);
    }
}
