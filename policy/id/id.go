// Package id gives the cluster's numbers their own types.
package id

// Job numbers count from 1 and are never used twice.
type Job uint64

// Task is a member of an array, from 0. A job that is not an array has only task 1.
type Task uint32

// Reservation is the number of an advance reservation. These are counted apart from jobs.
type Reservation uint64

// Run numbers one attempt at one task. So the server can tell a late report about an attempt that it has given up.
type Run uint64
