public class Sample {
    static long big = 1L << 40;

    static int pick(int n) {
        switch (n) { case -1: return 3; case 0: return 5; case 1: return 8; }
        switch (n) { case 10: n += 1000; break; case 5000: n = 0; }
        return n;
    }

    public static void main(String[] arguments) {
        System.out.println("hello " + pick(0) + " " + pick(10) + " " + big * 0.5);
    }
}
