package qmake

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// runRecipe takes a shell, its options and one line of a recipe.
func runRecipe(words []string) error {
	// A recipe that names $(SHELL) means the real one.
	line := strings.ReplaceAll(words[len(words)-1], wrapper(), "")
	words[len(words)-1] = line
	isRecipe := os.Getenv(recipeVariable) != ""
	if err := os.Unsetenv(recipeVariable); err != nil {
		return err
	}
	// A sub-make takes no slot: it shares make's count of jobs, and places its own recipes.
	if !isRecipe || callsMake(line, os.Getenv(makeVariable)) {
		return become(words[0], words[1:]...)
	}
	options := strings.FieldsFunc(os.Getenv(optionsVariable), func(r rune) bool { return r == '\n' })
	slots, err := readSlots()
	if err := errors.Join(err, leaveBuild()); err != nil {
		return err
	}
	passOn := []string{"-noshell", "-V", "-cwd"}
	if slots == nil {
		return become(command("qrsh"), slices.Concat(options, passOn, []string{"-now", "n"}, requestIn(line), words)...)
	}
	host, err := slots.take(filepath.Join(os.Getenv("TMPDIR"), ".qmake"))
	if err != nil {
		return err
	}
	if host == os.Getenv("HOSTNAME") {
		return become(words[0], words[1:]...)
	}
	if slices.Contains(options, "-verbose") {
		passOn = append(passOn, "-verbose")
	}
	return become(command("qrsh"), slices.Concat([]string{"-inherit"}, passOn, []string{host}, words)...)
}

// leaveBuild makes any make that a recipe starts by itself a plain one.
func leaveBuild() error {
	own, err := withoutHook(), os.Unsetenv(hookVariable)
	if own != "" {
		err = os.Setenv(hookVariable, own)
	}
	return errors.Join(err, os.Unsetenv(makeVariable), os.Unsetenv(optionsVariable), os.Setenv(placedVariable, "1"))
}

// callsMake reports whether a line has $(MAKE) or qmake as one of its words.
func callsMake(line, makePath string) bool {
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()`'\"", r) })
	return slices.ContainsFunc(words, func(word string) bool { return word == makePath || filepath.Base(word) == "qmake" })
}

// requestIn gives the options in a line's SGE_RREQ="...".
func requestIn(line string) []string {
	_, rest, _ := strings.Cut(line, `SGE_RREQ="`)
	request, _, _ := strings.Cut(rest, `"`)
	return strings.Fields(request)
}
