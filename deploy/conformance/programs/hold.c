/* hold WAY MEGABYTES SECONDS [FILE]: holds that much memory in all, for that long, in one of these ways:
   pool     four forked workers share a table of half the size, and each has an eighth of its own
   threads  four threads have a quarter each, and the main thread exits
   mappers  four processes read the whole of FILE through mappings of their own
   spawn    a child of vfork waits before it runs its program */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 4, PAGE = 4096 };
static long size, seconds;

static void fill(long bytes) {
  memset(mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, bytes);
}

static void read_mapped(const char *path) {
  volatile char *file = mmap(0, size, PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0);
  for (long at = 0; at < size; at += PAGE) (void)file[at];
}

static void *thread(void *unused) {
  static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
  fill(size / WORKERS);
  sleep(seconds);
  pthread_mutex_lock(&first);
  exit(0);
  return unused;
}

int main(int argc, char **argv) {
  size = atol(argv[2]) << 20, seconds = atol(argv[3]);
  if (strcmp(argv[1], "threads") == 0) {
    pthread_t id;
    for (int i = 0; i < WORKERS; i++) pthread_create(&id, 0, thread, 0);
    pthread_exit(0);
  }
  if (strcmp(argv[1], "spawn") == 0) {
    fill(size);
    if (vfork() == 0) _exit(sleep(seconds));
    return 0;
  }
  if (argc <= 4) fill(size / 2);
  for (int i = 0; i < WORKERS; i++) {
    if (fork() != 0) continue;
    if (argc > 4) read_mapped(argv[4]);
    else fill(size / 2 / WORKERS);
    return sleep(seconds);
  }
  while (wait(0) > 0) continue;
}
