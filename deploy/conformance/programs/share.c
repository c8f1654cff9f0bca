/* Every rank prints "rank cpus=LIST threads=N": the processors that it may use after MPI_Init, and its OMP_NUM_THREADS.
 *
 *   share        just that
 *   share spawn  then the ranks spawn one more, which prints the same
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  char line[4096], cpus[sizeof line] = "";
  const char *threads = getenv("OMP_NUM_THREADS");
  FILE *status;
  MPI_Comm other;

  MPI_Init(&argc, &argv);
  status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "Cpus_allowed_list: %s", cpus);
  printf("rank cpus=%s threads=%s\n", cpus, threads ? threads : "unset");
  fflush(stdout);
  MPI_Comm_get_parent(&other);
  if (argc > 1) MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
  if (other != MPI_COMM_NULL) MPI_Comm_disconnect(&other);
  MPI_Finalize();
  return 0;
}
