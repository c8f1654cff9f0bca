/* eat MEGABYTES SECONDS [FILE]: touches that much memory, or reads that much of FILE through a mapping, and sleeps. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
  long size = atol(argv[1]) << 20;
  volatile char *memory = argc > 3 ? mmap(0, size, PROT_READ, MAP_SHARED, open(argv[3], O_RDONLY), 0)
                                   : mmap(0, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return 9;
  for (long at = 0; at < size; at += 4096) {
    if (argc > 3) (void)memory[at];
    else memory[at] = 1;
  }
  return sleep(atoi(argv[2]));
}
