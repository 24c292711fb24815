import java.nio.charset.StandardCharsets;
import java.util.HexFormat;

/** Prints the system properties v0, v1 and so on. */
class SystemProperties {
  public static void main(String[] args) {
    for (int i = 0; System.getProperty("v" + i) != null; i++) {
      System.out.print(HexFormat.of().formatHex(System.getProperty("v" + i).getBytes(StandardCharsets.UTF_8)) + "\0");
    }
  }
}
