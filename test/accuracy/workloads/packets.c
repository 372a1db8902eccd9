/* Sends UDP packets of many flows, sizes and priorities to 10.0.0.2 and on, or to the network in the argument. */
#include <arpa/inet.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static char data[1400];
	const unsigned network = ntohl(inet_addr(argc > 1 ? argv[1] : "10.0.0.0"));

	for (int flow = 0; flow < 12; flow++) {
		struct sockaddr_in from = { AF_INET, htons(4000 + flow) };
		struct sockaddr_in to = { AF_INET, htons(5000 + flow % 6), { htonl(network + 2 + flow % 4) } };
		int sender = socket(AF_INET, SOCK_DGRAM, 0);
		int service = flow % 3 * 0x48;

		setsockopt(sender, IPPROTO_IP, IP_TOS, &service, sizeof(service));
		if (bind(sender, (void *)&from, sizeof(from)))
			return 1;
		for (int packet = 0; packet < 4 + flow; packet++)
			sendto(sender, data, 20 + (flow * 211 + packet * 97) % 1300, MSG_DONTWAIT, (void *)&to, sizeof(to));
		close(sender);
	}
	return 0;
}
