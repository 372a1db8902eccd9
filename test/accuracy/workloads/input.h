/* Reads a workload's input file, up to a limit, as a string. */
#include <stdio.h>
#include <stdlib.h>

static char *read_input(const char *path, size_t limit, size_t *size)
{
	FILE *file = fopen(path, "rb");
	char *text = calloc(limit + 1, 1);

	if (!file || !text) {
		perror(path);
		exit(1);
	}
	*size = fread(text, 1, limit, file);
	fclose(file);
	return text;
}
