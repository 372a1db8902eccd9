// Loopback TCP traffic for the demo, until killed: connections that each exchange some messages of mixed sizes,
// and now and then one that is refused.

#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static char message[32768];

static void transfer(int from, int to, size_t size)
{
	if (write(from, message, size) != (ssize_t)size || recv(to, message, size, MSG_WAITALL) != (ssize_t)size)
		err(1, "transfer");
}

static void converse(int listener, const struct sockaddr_in *address)
{
	int client = socket(AF_INET, SOCK_STREAM, 0);

	if (connect(client, (const struct sockaddr *)address, sizeof(*address)) == 0) {
		int server = accept(listener, NULL, NULL);
		for (int turns = 1 + rand() % 20; turns > 0; turns--) {
			transfer(client, server, 100);
			transfer(server, client, 1 + rand() % sizeof(message));
		}
		close(server);
	}
	close(client);
}

int main(void)
{
	struct sockaddr_in listening = { AF_INET, htons(8080), { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in closed = { AF_INET, htons(8081), { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	if (bind(listener, (struct sockaddr *)&listening, sizeof(listening)) || listen(listener, 1))
		err(1, "listen");
	for (;;) {
		converse(listener, rand() % 10 ? &listening : &closed);
		usleep(50000 + rand() % 200000);
	}
}
