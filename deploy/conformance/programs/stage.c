/* One stage of a pipeline: stage INPUT. Every rank waits for the input to appear, and rank 0 prints the sum of what they read. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static int await_input(const char *path) {
  FILE *file;
  int number = 0;
  while (!(file = fopen(path, "r"))) sleep(1);
  if (fscanf(file, "%d", &number) != 1) MPI_Abort(MPI_COMM_WORLD, 1);
  fclose(file);
  return number;
}

int main(int argc, char **argv) {
  int rank, own, sum;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  own = await_input(argv[1]);
  MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%s: %d\n", argv[1], sum);
  return MPI_Finalize();
}
