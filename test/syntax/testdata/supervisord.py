"""Prints the web password of each file, or else its first program's variable V, as supervisord reads them."""
import io
import re
import sys

from supervisor.options import ServerOptions

for path in sys.argv[1:]:
    # Debian's file names a directory for logs, which must exist.
    text = re.sub(r"/var/log/supervisor\b", "/tmp", open(path).read())
    options = ServerOptions()
    options.here = "/tmp"
    try:
        settings = options.read_config(io.StringIO(text))
        passwords = [server["password"] for server in settings.server_configs if server["password"] is not None]
        value = passwords[0] if passwords else settings.process_group_configs[0].process_configs[0].environment["V"]
    except Exception as e:
        value = "(error) " + repr(e)
    print(value, end="\0")
