// Gridiron-shepherd looks after one run at a time for an exec daemon, which starts it.
package main

import (
	"log"

	"gridiron/execd/shepherd"
)

func main() {
	log.SetPrefix("gridiron-shepherd: ")
	if err := shepherd.Main(); err != nil {
		log.Fatal(err)
	}
}
