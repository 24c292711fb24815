import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;

// Prints the password that its driver finds in each file's URL. It connects to nothing.
class JDBC {
    public static void main(String[] paths) throws Exception {
        for (String path : paths) {
            String url = Files.readString(Path.of(path));
            String password = url.startsWith("jdbc:postgresql:")
                ? org.postgresql.Driver.parseURL(url, null).getProperty("password")
                : org.mariadb.jdbc.UrlParser.parse(url).getPassword();
            System.out.print(URLEncoder.encode(password, "UTF-8") + "\0");
        }
    }
}
