// Preloaded into virtiofsd on the host, when it runs without root. The guest's overlayfs opens every file with
// O_NOATIME, QEMU 7.2's virtiofsd passes that on, and the host allows it only to a file's owner.

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

int openat64(int folder, const char *path, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);
	int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
	va_end(rest);
	return syscall(SYS_openat, folder, path, flags & ~O_NOATIME, mode);
}
