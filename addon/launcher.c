// inlinetrace-launcher COMMAND [ARGUMENT]...
//
// Stands in for COMMAND until the probes are ready, so that its PID is known beforehand and counting can begin at its
// exec. On the socket at descriptor 3 it says that it is waiting, waits for a byte, and reports a failed exec's errno.
// If the socket closes instead, the tracer has failed and COMMAND never runs.

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { CHANNEL = 3, EXIT_NOT_RUN = 125, EXIT_NOT_EXECUTABLE = 126, EXIT_NOT_FOUND = 127 };

int main(int count, char **arguments) {
  unsigned char message = 0;
  if (count < 2 || fcntl(CHANNEL, F_SETFD, FD_CLOEXEC) < 0 || fcntl(CHANNEL, F_SETFL, 0) < 0) return EXIT_NOT_RUN;
  if (write(CHANNEL, &message, 1) != 1 || read(CHANNEL, &message, 1) != 1) return EXIT_NOT_RUN;
  execvp(arguments[1], arguments + 1);
  message = errno;
  if (write(CHANNEL, &message, 1) != 1) return EXIT_NOT_RUN;
  return message == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
}
