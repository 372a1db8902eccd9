// inlinetrace-reaper [PREFIX]...
//
// Removes a run's kprobe events, so that the run need not wait for that and cannot fail to do it. Descriptor 3 is
// kprobe_events, open for appending, and carries the run's lock. A prefix is "GROUP/" or "GROUP/EVENT ". Each line on
// stdin is a prefix to remove now. Those among the arguments go after an empty line, or when stdin ends, which it does
// however the run dies.
// With no prefix it only holds the descriptors it was given, and the kernel closes them at its expense.
//
// It is C because it lives as long as the run, and a second Node would cost 40 MB.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  EVENTS = 3,
  // A run holds a shared lock on this byte while it adds probes: see src/trace/kernel/event-group.ts.
  ATTACHING_BYTE = 0,
  PAUSE_MICROSECONDS = 50000,
  MAX_COURTESY_PAUSES = 40,
  MAX_BUSY_PAUSES = 2400,
};

// A removal holds event_mutex for an RCU grace period, and a run that is attaching needs it once for each point.
static void give_way(void) {
  for (int pauses = 0; pauses < MAX_COURTESY_PAUSES; pauses++) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = ATTACHING_BYTE, .l_len = 1};
    if (fcntl(EVENTS, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK) return;
    usleep(PAUSE_MICROSECONDS);
  }
}

// The whole listing at once, because removing a point shifts the lines that follow it.
static char *read_listing(void) {
  char *text = NULL;
  size_t size = 0;
  if (lseek(EVENTS, 0, SEEK_SET) < 0) return NULL;
  FILE *listing = open_memstream(&text, &size);
  if (!listing) return NULL;
  char block[4096];
  for (ssize_t length; (length = read(EVENTS, block, sizeof(block))) > 0;) fwrite(block, 1, length, listing);
  fclose(listing);
  return text;
}

// One point at a time: removing a whole event would hold event_mutex throughout, and stall perf and modprobe.
// Returns whether another pass is needed. A listing can skip lines while others remove theirs, so only one that shows
// nothing left to do is believed.
static bool remove_points(const char *prefix) {
  char *listing = read_listing(), *rest = listing;
  bool again = false;
  for (char *line; (line = strsep(&rest, "\n"));) {
    if (strncmp(line, "p:", 2) != 0 || strncmp(line + 2, prefix, strlen(prefix)) != 0) continue;
    give_way();
    line[0] = '-';
    if (write(EVENTS, line, strlen(line)) >= 0) {
      again = true;
    } else if (errno == EBUSY) {
      // A killed run's pipe can close before its perf events do.
      again = true;
      break;
    }
  }
  free(listing);
  return again;
}

static void reap(const char *prefix) {
  int clean_passes = 0;
  for (int pauses = 0; pauses < MAX_BUSY_PAUSES; pauses++) {
    clean_passes = remove_points(prefix) ? 0 : clean_passes + 1;
    if (clean_passes == 2) return;
    usleep(PAUSE_MICROSECONDS);
  }
}

int main(int count, char **arguments) {
  // Whoever signals every inlinetrace process wants the probes gone too.
  signal(SIGHUP, SIG_IGN);
  signal(SIGINT, SIG_IGN);
  signal(SIGTERM, SIG_IGN);
  char line[256];
  while (fgets(line, sizeof(line), stdin) && line[0] != '\n') {
    line[strcspn(line, "\n")] = '\0';
    remove_points(line);
  }
  // The run died, and its PID namespace may be going too. Be killed here and not in the kernel: see src/trace/reaper.ts.
  if (feof(stdin)) sleep(1);
  for (int index = 1; index < count; index++) reap(arguments[index]);
  // One by one, and the first last: it may be a lease that has to outlast the probes, and exit keeps no such order.
  int end = EVENTS;
  while (fcntl(end, F_GETFD) >= 0) end++;
  while (end > EVENTS) close(--end);
  return 0;
}
