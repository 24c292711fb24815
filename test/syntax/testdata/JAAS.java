import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.URIParameter;
import java.util.HexFormat;
import javax.security.auth.login.Configuration;

/** Prints the password that the JDK finds in each file's JAAS entry. */
class JAAS {
  public static void main(String[] paths) throws Exception {
    java.security.Security.setProperty("policy.expandProperties", "false");
    for (String name : paths) {
      Path path = Path.of(name);
      Files.writeString(path, "App { " + Files.readString(path) + " };");
      var entry = Configuration.getInstance("JavaLoginConfig", new URIParameter(path.toUri())).getAppConfigurationEntry("App")[0];
      String password = (String) entry.getOptions().get("password");
      System.out.print(HexFormat.of().formatHex(password.getBytes(StandardCharsets.UTF_8)) + "\0");
    }
  }
}
