/* window SHARED OWN SECONDS: the ranks of each host all read a window of SHARED megabytes, and each has OWN megabytes besides. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  MPI_Aint size = atol(argv[1]) << 20, own = atol(argv[2]) << 20;
  MPI_Comm host;
  MPI_Win window;
  char *shared;
  int rank, unit;
  MPI_Init(&argc, &argv);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &rank);
  MPI_Win_allocate_shared(rank == 0 ? size : 0, 1, MPI_INFO_NULL, host, &shared, &window);
  MPI_Win_shared_query(window, 0, &size, &unit, &shared);
  for (MPI_Aint at = 0; at < size; at += 4096) ((volatile char *)shared)[at] = 1;
  volatile char *mine = malloc(own);
  for (MPI_Aint at = 0; at < own; at += 4096) mine[at] = 1;
  MPI_Barrier(MPI_COMM_WORLD);
  sleep(atoi(argv[3]));
  MPI_Win_free(&window);
  return MPI_Finalize();
}
