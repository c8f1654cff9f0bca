// Package id gives the cluster's numbers their own types.
package id

// Job numbers count from 1 and are never used twice.
type Job uint64

// Task is a member of an array, from 0. A job that is not an array has only task 1.
type Task uint32

// Reservation numbers are apart from those of jobs.
type Reservation uint64

// Run is one attempt at one task. Whatever a host says of an attempt that has
// been given up carries a number that the server no longer knows.
type Run uint64
