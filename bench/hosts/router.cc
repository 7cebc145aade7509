// A router with a delay, for kernels that lack netem. `router MICROSECONDS NAME...` makes a TUN device for each name, and
// passes each IPv4 packet to the device whose number, from 1, is the last byte of its destination. A line on standard input
// lists the numbers of the hosts that are cut off, whose packets vanish. It ends with its input.
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <deque>
#include <iostream>
#include <set>
#include <sstream>
#include <vector>

using Clock = std::chrono::steady_clock;

struct Packet {
  Clock::time_point due;
  size_t to;
  std::string bytes;
};

int main(int count, char** words) {
  const std::chrono::microseconds delay(std::stoi(words[1]));
  std::vector<pollfd> ports{{STDIN_FILENO, POLLIN, 0}};
  for (int at = 2; at < count; at++) {
    ifreq request{};
    request.ifr_flags = IFF_TUN | IFF_NO_PI;
    std::strncpy(request.ifr_name, words[at], IFNAMSIZ - 1);
    ports.push_back({open("/dev/net/tun", O_RDWR | O_NONBLOCK), POLLIN, 0});
    if (ioctl(ports.back().fd, TUNSETIFF, &request) < 0) return perror("TUNSETIFF"), 1;
  }
  std::cout << "ready" << std::endl;
  std::deque<Packet> queue;
  std::set<size_t> cut;
  std::vector<char> buffer(1 << 16);
  for (;;) {
    const auto wait = queue.empty() ? std::chrono::milliseconds(500) : std::max(queue.front().due - Clock::now(), {});
    const timespec timeout{0, std::chrono::nanoseconds(wait).count()};
    ppoll(ports.data(), ports.size(), &timeout, nullptr);
    if (ports[0].revents) {
      std::string line;
      if (!std::getline(std::cin, line)) return 0;
      std::istringstream numbers(line);
      cut.clear();
      for (size_t host; numbers >> host;) cut.insert(host);
    }
    for (size_t from = 1; from < ports.size(); from++) {
      for (ssize_t length; ports[from].revents && (length = read(ports[from].fd, buffer.data(), buffer.size())) >= 20;) {
        const size_t to = uint8_t(buffer[19]);
        if (buffer[0] >> 4 == 4 && to > 0 && to < ports.size() && !cut.count(from) && !cut.count(to))
          queue.push_back({Clock::now() + delay, to, std::string(buffer.data(), length)});
      }
    }
    for (; !queue.empty() && queue.front().due <= Clock::now(); queue.pop_front())
      if (write(ports[queue.front().to].fd, queue.front().bytes.data(), queue.front().bytes.size()) < 0) continue;
  }
}
