/* Rank 0 gathers the name of every rank's node, and prints them. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME = 64 };

int main(int argc, char **argv) {
  int rank, size;
  char node[NAME] = "";

  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  strncpy(node, getenv("HOSTNAME"), NAME - 1);

  char nodes[size][NAME];
  MPI_Gather(node, NAME, MPI_CHAR, nodes, NAME, MPI_CHAR, 0, MPI_COMM_WORLD);
  for (int i = 0; rank == 0 && i < size; i++) printf("hello from rank %d of %d on %s\n", i, size, nodes[i]);
  return MPI_Finalize();
}
