using System;
using System.Data.Common;
using System.IO;
using System.Text;

// Prints the password in each file's ADO.NET connection string.
class ConnectionString {
    static void Main(string[] paths) {
        Console.OutputEncoding = new UTF8Encoding(false);
        foreach (string path in paths) {
            object password;
            try {
                var builder = new DbConnectionStringBuilder { ConnectionString = File.ReadAllText(path) };
                builder.TryGetValue("password", out password);
            } catch (ArgumentException e) {
                password = "(error) " + e.Message;
            }
            Console.Write(password + "\0");
        }
    }
}
