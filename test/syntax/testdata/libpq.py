"""Usage: libpq.py conninfo|passfile PATH... Prints the password that libpq finds in each file."""
import ctypes
import os
import sys


class Option(ctypes.Structure):
    _fields_ = [(name, ctypes.c_char_p) for name in ("keyword", "envvar", "compiled", "val", "label", "dispchar")]
    _fields_ += [("dispsize", ctypes.c_int)]


libpq = ctypes.CDLL("libpq.so.5")
libpq.PQconninfoParse.restype = ctypes.POINTER(Option)
libpq.PQconnectStart.restype = ctypes.c_void_p
libpq.PQpass.restype = ctypes.c_char_p


def conninfo(path):
    options = libpq.PQconninfoParse(open(path, "rb").read(), None)
    return next(o.val or b"" for o in options if o.keyword == b"password") if options else b"(error)"


def passfile(path):
    # The host is the file's own directory, which has no socket. The password is looked up before that matters.
    settings = f"host='{os.path.dirname(path)}' port=5432 dbname=shop user=app passfile='{path}'"
    return libpq.PQpass(ctypes.c_void_p(libpq.PQconnectStart(settings.encode())))


for name in [name for name in os.environ if name.startswith("PG")]:
    del os.environ[name]
read = {"conninfo": conninfo, "passfile": passfile}[sys.argv[1]]
for path in sys.argv[2:]:
    sys.stdout.buffer.write(read(path) + b"\0")
