package cli

// Synopsis is a command's table without its behaviour. Manual pages and shell completions are made from it.
type Synopsis struct {
	Name, Operands string
	Options        []Option
}

// Option is one row of a Synopsis. Its Name includes the dash, and its Argument is empty if it takes none.
type Option struct{ Name, Argument, Help string }
