/* Makes, changes and reads many files in the working folder; with an argument, reads and removes them. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define FILES 120
static char data[40000], name[200], other[200];

static char *name_of(char *into, int number)
{
	sprintf(into, "d%d/%0*d", number % 5 == 0, 3 + number * 7 % 50, number * 37 % 1009);
	return into;
}

static void make(void)
{
	int file;

	mkdir("d0", 0755);
	mkdir("d1", 0755);
	for (int number = 0; number < FILES; number++) {
		file = open(name_of(name, number), O_CREAT | O_RDWR, 0644);
		write(file, data, number % 4 ? number * 13 : number * 300);
		if (number % 9 == 0)
			fsetxattr(file, "user.note", data, 10 + number * 5, 0);
		if (number % 7 == 0)
			ftruncate(file, number * 11);
		if (number % 16 == 0)
			fsync(file);
		close(file);
		if (number % 11 == 0)
			link(name, name_of(other, FILES + number));
		if (number % 11 == 1)
			symlink(name, name_of(other, FILES + number));
		if (number % 11 == 2)
			rename(name, name_of(other, number % 2 ? FILES + number : number - 1));
	}
	/* Holes make many extents, which split their tree. */
	file = open("sparse", O_CREAT | O_RDWR, 0644);
	for (int piece = 0; piece < 40; piece++)
		pwrite(file, data, 4096, piece * 17 % 40 * 12288);
	fsync(file);
	ftruncate(file, 100000);
	close(file);
}

static void take_apart(void)
{
	struct statfs space;
	DIR *folder = opendir("d0");

	while (readdir(folder))
		;
	closedir(folder);
	statfs(".", &space);
	for (int number = 0; number < 2 * FILES; number++) {
		int file = open(name_of(name, number), O_RDONLY | O_NOFOLLOW);

		read(file, data, sizeof(data));
		flistxattr(file, data, sizeof(data));
		fgetxattr(file, "user.note", data, sizeof(data));
		close(file);
		unlink(name);
	}
	unlink("sparse");
	rmdir("d0");
	rmdir("d1");
}

int main(int argc, char **argv)
{
	if (argc > 1)
		take_apart();
	else
		make();
	return 0;
}
