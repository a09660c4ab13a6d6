package demo;

import java.io.OutputStream;
import javax.tools.ToolProvider;

/** usage: Rebuild JAVAC_ARGUMENT... Runs the compiler over and over in two threads, as a build server might. */
public final class Rebuild {
    static void repeat(String[] arguments) {
        OutputStream nowhere = OutputStream.nullOutputStream();
        while (ToolProvider.getSystemJavaCompiler().run(null, nowhere, nowhere, arguments) == 0) continue;
        System.exit(1);
    }

    public static void main(String[] arguments) {
        new Thread(() -> repeat(arguments)).start();
        repeat(arguments);
    }
}
