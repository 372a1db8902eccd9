// bin/inlinetrace and bin/btfgen of the packages: runs SCRIPT with the Node that they carry, wherever they are unpacked.
// A shell script would change the environment that a traced command inherits, and start other programs to find itself.

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PACKAGE "/../lib/inlinetrace"
#define NODE PACKAGE "/runtime/bin/node"
#define SCRIPT PACKAGE "/dist/cli/" COMMAND ".js"

int main(int count, char **arguments) {
  char folder[PATH_MAX], node[PATH_MAX + sizeof(NODE)], script[PATH_MAX + sizeof(SCRIPT)];
  char **words = calloc(count + 5, sizeof(*words));
  if (!words || !realpath("/proc/self/exe", folder)) {
    perror(COMMAND ": Cannot find its own files through /proc/self/exe");
    return 1;
  }
  *strrchr(folder, '/') = '\0';
  snprintf(node, sizeof(node), "%s" NODE, folder);
  snprintf(script, sizeof(script), "%s" SCRIPT, folder);
  char **word = words;
  *word++ = node;
  // The settings of btfgen/engine.ts that the first thread cannot make for itself.
  if (strcmp(COMMAND, "btfgen") == 0) {
    *word++ = "--max-semi-space-size=8";
    *word++ = "--initial-old-space-size=64";
  }
  *word++ = script;
  for (int index = 1; index < count; index++) *word++ = arguments[index];
  execv(node, words);
  fprintf(stderr, COMMAND ": Cannot run %s: %m. Keep bin and lib together, and link to this file rather than copy it.\n", node);
  return 1;
}
