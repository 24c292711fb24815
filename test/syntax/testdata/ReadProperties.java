import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.Properties;

/** Prints each file's property v, or else the password of its JAAS entry. The first argument is stream or reader. */
class ReadProperties {
  public static void main(String[] args) throws IOException {
    for (int i = 1; i < args.length; i++) {
      Properties properties = new Properties();
      try (InputStream in = new FileInputStream(args[i])) {
        if (args[0].equals("stream")) {
          properties.load(in);
        } else {
          properties.load(new InputStreamReader(in, StandardCharsets.UTF_8));
        }
      }
      String value = properties.containsKey("v") ? properties.getProperty("v") : password(properties.getProperty("sasl.jaas.config"));
      System.out.write((java.util.HexFormat.of().formatHex(value.getBytes(StandardCharsets.UTF_8)) + "\0").getBytes());
    }
    System.out.flush();
  }

  /** Kafka reads the entry with this tokenizer. */
  static String password(String entry) throws IOException {
    StreamTokenizer tokens = new StreamTokenizer(new StringReader(entry));
    tokens.wordChars('_', '_');
    while (tokens.nextToken() != StreamTokenizer.TT_EOF) {
      if ("password".equals(tokens.sval) && tokens.nextToken() == '=') {
        tokens.nextToken();
        return String.valueOf(tokens.sval);
      }
    }
    return "(no password)";
  }
}
