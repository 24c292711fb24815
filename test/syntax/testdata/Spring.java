import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.springframework.beans.factory.config.YamlPropertiesFactoryBean;
import org.springframework.beans.factory.support.BeanDefinitionBuilder;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.context.support.PropertySourcesPlaceholderConfigurer;
import org.springframework.core.io.FileSystemResource;

/** Prints what a bean gets for ${v} from each file. The first argument is yaml or properties. */
class Spring {
  public static void main(String[] args) throws Exception {
    java.util.logging.LogManager.getLogManager().reset();
    for (int i = 1; i < args.length; i++) {
      var placeholders = new PropertySourcesPlaceholderConfigurer();
      if (args[0].equals("yaml")) {
        var yaml = new YamlPropertiesFactoryBean();
        yaml.setResources(new FileSystemResource(args[i]));
        placeholders.setProperties(yaml.getObject());
      } else {
        placeholders.setLocation(new FileSystemResource(args[i]));
      }
      String value;
      try (var context = new GenericApplicationContext()) {
        context.addBeanFactoryPostProcessor(placeholders);
        var bean = BeanDefinitionBuilder.genericBeanDefinition(Exception.class);
        bean.getRawBeanDefinition().getConstructorArgumentValues().addIndexedArgumentValue(0, "${v}", "java.lang.String");
        context.registerBeanDefinition("v", bean.getBeanDefinition());
        context.refresh();
        value = context.getBean("v", Exception.class).getMessage();
      } catch (RuntimeException e) {
        value = "(error) " + e;
      }
      System.out.print(HexFormat.of().formatHex(value.getBytes(StandardCharsets.UTF_8)) + "\0");
    }
  }
}
