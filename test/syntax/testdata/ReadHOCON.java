import com.typesafe.config.*;
import java.io.File;
import java.nio.charset.StandardCharsets;

/** Prints each file's setting v. */
class ReadHOCON {
  public static void main(String[] paths) throws Exception {
    ConfigParseOptions options = ConfigParseOptions.defaults().setSyntax(ConfigSyntax.CONF);
    for (String path : paths) {
      String value;
      try {
        value = ConfigFactory.parseFile(new File(path), options).resolve().getString("v");
      } catch (ConfigException e) {
        value = "(error) " + e.getMessage();
      }
      System.out.write((value + "\0").getBytes(StandardCharsets.UTF_8));
    }
    System.out.flush();
  }
}
