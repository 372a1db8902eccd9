// The guest's PID 1 once the file systems are up. It starts the commands that the host asks for and reports how they
// end. It is C because a Node start costs seconds under emulation, and a shell cannot give a background command
// default signal handling.
//
//   host:  run JOB | signal PID NUMBER          guest:  ready | JOB started PID | JOB exited STATUS
//
// JOB.argv (words ended by NUL), JOB.in, JOB.out and JOB.err are files in a folder that both sides share.

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_JOBS 1024
#define NAME_SIZE 64
#define STATUS_NOT_RUN 127

static struct job {
	pid_t pid;
	char name[NAME_SIZE];
} jobs[MAX_JOBS];
static const char *job_folder;
static int channel;

static int open_job_file(const char *name, const char *suffix, int flags)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/%s.%s", job_folder, name, suffix);
	int descriptor = open(path, flags | O_CLOEXEC);
	if (descriptor < 0)
		err(STATUS_NOT_RUN, "%s", path);
	return descriptor;
}

static void become_command(const char *name)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setpgid(0, 0);
	dup2(open_job_file(name, "err", O_WRONLY | O_APPEND), STDERR_FILENO);
	dup2(open_job_file(name, "out", O_WRONLY | O_APPEND), STDOUT_FILENO);
	dup2(open_job_file(name, "in", O_RDONLY), STDIN_FILENO);

	FILE *words = fdopen(open_job_file(name, "argv", O_RDONLY), "r");
	char **argv = NULL;
	for (size_t count = 0, size = 0;; count++) {
		argv = reallocarray(argv, count + 1, sizeof(*argv));
		argv[count] = NULL;
		if (getdelim(&argv[count], &size, '\0', words) < 0) {
			argv[count] = NULL;
			break;
		}
	}
	execvp(argv[0], argv);
	err(STATUS_NOT_RUN, "%s", argv[0]);
}

static struct job *find_job(pid_t pid)
{
	for (int index = 0; index < MAX_JOBS; index++)
		if (jobs[index].pid == pid)
			return &jobs[index];
	return NULL;
}

static void obey(const char *line)
{
	struct job *job = find_job(0);
	int pid, number;

	if (sscanf(line, "signal %d %d", &pid, &number) == 2) {
		kill(pid, number);
		return;
	}
	if (!job || sscanf(line, "run %63s", job->name) != 1)
		errx(1, "cannot obey: %s", line);
	job->pid = fork();
	if (job->pid < 0)
		err(1, "fork");
	if (job->pid == 0)
		become_command(job->name);
	// Both sides set the group, so that it exists before the host can signal it.
	setpgid(job->pid, job->pid);
	dprintf(channel, "%s started %d\n", job->name, job->pid);
}

static void read_requests(void)
{
	static char pending[4096];
	static size_t length;
	ssize_t received = read(channel, pending + length, sizeof(pending) - length);

	if (received <= 0)
		errx(1, "the host has gone");
	length += received;
	for (char *end; (end = memchr(pending, '\n', length));) {
		*end++ = '\0';
		obey(pending);
		length -= end - pending;
		memmove(pending, end, length);
	}
}

static void reap_children(int signals)
{
	struct signalfd_siginfo signal;
	int status;

	if (read(signals, &signal, sizeof(signal)) < 0)
		err(1, "signalfd");
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		struct job *job = find_job(pid);
		if (!job)
			continue;
		dprintf(channel, "%s exited %d\n", job->name,
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
		job->pid = 0;
	}
}

int main(int argc, char **argv)
{
	sigset_t children;

	if (argc != 3)
		errx(2, "usage: agent CHANNEL JOB_FOLDER");
	channel = open(argv[1], O_RDWR | O_CLOEXEC);
	if (channel < 0)
		err(1, "%s", argv[1]);
	job_folder = argv[2];
	setsid();
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);

	struct pollfd sources[] = { { channel, POLLIN, 0 }, { signalfd(-1, &children, SFD_CLOEXEC), POLLIN, 0 } };
	dprintf(channel, "ready\n");
	for (;;) {
		if (poll(sources, 2, -1) < 0)
			continue;
		if (sources[0].revents)
			read_requests();
		if (sources[1].revents)
			reap_children(sources[1].fd);
	}
}
