// Package jsv talks to a job submission verifier: a program that is told of a
// job, a line for each parameter, and then accepts, corrects or rejects it.
//
//	> START
//	< SEND ENV                      if it wants the job's variables
//	< STARTED
//	> PARAM NAME VALUE              for each parameter
//	> ENV ADD NAME VALUE            for each variable
//	> BEGIN
//	< PARAM NAME [VALUE]            its corrections
//	< ENV ADD|MOD|DEL NAME [VALUE]
//	< RESULT STATE ACCEPT|CORRECT|REJECT|REJECT_WAIT [MESSAGE]
//	> QUIT                          or START again
//
// The verifier may send LOG INFO|WARNING|ERROR MESSAGE or ERROR MESSAGE in place of any line.
package jsv

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"gridiron/policy/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Timeout is how long a verifier may take over one job.
const Timeout = 10 * time.Second

// maxAnswer bounds all that a verifier says about one job.
const maxAnswer = 8 << 20

// ErrEnded says that the verifier has closed its streams.
var ErrEnded = errors.New("it ended without a result")

// Submission is a job, and what a verifier is told about its origin.
type Submission struct {
	*pb.SubmitRequest
	// Client is the submitting command; 0 in the server.
	Client options.Command
	User   *pb.User
	Host   string
	// Job is the number that the job would get, which only the server knows.
	Job uint64
	// Prioritised says, after Verify, that the verifier has set the priority.
	Prioritised bool
}

// Conversation serves one job after another.
type Conversation struct {
	budget io.LimitedReader
	from   *bufio.Reader
	to     *bufio.Writer
	log    func(level, message string)
}

// Converse takes a verifier's output and input, and a place for its LOG lines.
func Converse(from io.Reader, to io.Writer, log func(level, message string)) *Conversation {
	c := &Conversation{budget: io.LimitedReader{R: from}, to: bufio.NewWriter(to), log: log}
	c.from = bufio.NewReader(&c.budget)
	return c
}

// Verify changes the request as the verifier says. A rejection is a *wire.Refusal.
// After any other error the two sides are out of step, and the verifier must be ended.
func (c *Conversation) Verify(job *Submission) error {
	options.FillIn(job.SubmitRequest)
	if err := checkLegible(job.Spec); err != nil {
		return err
	}
	c.budget.N = maxAnswer
	wantsVariables, err := c.start()
	if err != nil {
		return err
	}
	for name, value := range job.parameters() {
		c.send("PARAM", name, escape(value))
	}
	for _, v := range job.Environment.Exported {
		// A name with a blank would pass for another variable.
		if wantsVariables && !bytes.ContainsAny(v.Name, " \t\r\n") {
			c.send("ENV ADD", string(v.Name), escape(string(v.Value)))
		}
	}
	c.send("BEGIN")
	return c.conclude(job)
}

func (c *Conversation) Quit() {
	c.send("QUIT")
	_ = c.to.Flush() // the verifier may be gone already
}

func (c *Conversation) start() (wantsVariables bool, _ error) {
	c.send("START")
	for {
		switch verb, rest, err := c.receive(); {
		case err != nil:
			return false, err
		case verb == "STARTED":
			return wantsVariables, nil
		case verb == "SEND" && strings.TrimSpace(rest) == "ENV":
			wantsVariables = true
		default:
			return false, unexpected(verb, rest)
		}
	}
}

func (c *Conversation) conclude(job *Submission) error {
	corrections := correction{parameters: options.Values{}}
	for {
		verb, rest, err := c.receive()
		if err != nil {
			return err
		}
		first, second := cutWord(rest)
		third, last := cutWord(second)
		switch command := verb + " " + first; {
		case verb == "PARAM" && first != "":
			corrections.parameters[first] = second
		case command == "ENV ADD" || command == "ENV MOD" || command == "ENV DEL":
			corrections.variables = append(corrections.variables, variableChange{third, last, first == "DEL"})
		case verb == "RESULT":
			return c.decide(job, corrections, rest)
		default:
			return unexpected(verb, rest)
		}
	}
}

// decide acts on a result. ACCEPT keeps the corrections too: Grid Engine does so, whatever its manual says, and verifiers rely on it.
func (c *Conversation) decide(job *Submission, corrections correction, result string) error {
	switch state, message := cutWord(strings.TrimPrefix(strings.TrimLeft(result, " "), "STATE ")); state {
	case "ACCEPT", "CORRECT":
		_, job.Prioritised = corrections.parameters["p"]
		return corrections.apply(*job, c.log)
	case "REJECT", "REJECT_WAIT":
		return reject("%s", cmp.Or(message, "JSV rejected job"))
	}
	return unexpected("RESULT", result)
}

func (c *Conversation) send(words ...string) { c.to.WriteString(strings.Join(words, " ") + "\n") }

// receive gives the next line that is not for the log.
func (c *Conversation) receive() (verb, rest string, _ error) {
	_ = c.to.Flush() // a verifier that has ended may have said why
	for {
		line, err := c.from.ReadString('\n')
		switch {
		case err != nil && c.budget.N == 0:
			return "", "", fmt.Errorf("it wrote more than the limit of %d MiB", maxAnswer>>20)
		case errors.Is(err, io.EOF):
			return "", "", ErrEnded
		case err != nil:
			return "", "", err
		}
		verb, rest = cutWord(strings.TrimRight(line, "\r\n"))
		switch verb {
		case "":
		case "LOG":
			c.log(cutWord(rest))
		case "ERROR":
			return "", "", fmt.Errorf("it reports: %s", rest)
		default:
			return verb, rest, nil
		}
	}
}

func cutWord(text string) (word, rest string) {
	word, rest, _ = strings.Cut(strings.TrimLeft(text, " "), " ")
	return word, rest
}

func unexpected(verb, rest string) error {
	return fmt.Errorf("it wrote %.80q, which the protocol does not allow there", strings.TrimSpace(verb+" "+rest))
}

func reject(format string, args ...any) error {
	return wire.Refuse(pb.Problem_KIND_DENIED, format, args...)
}

// escape keeps a value to one line, also for a shell that reads without -r.
func escape(value string) string {
	if strings.HasSuffix(value, `\`) {
		value += " "
	}
	return strings.ReplaceAll(strings.ReplaceAll(value, "\n", `\n`), "\r", `\r`)
}

// unescape reads a corrected value. A verifier may have copied pieces of the old value, in their escaped form.
func unescape(value, old string) string {
	if value == escape(old) {
		return old
	}
	for _, end := range []string{"\n", "\r"} {
		if strings.Contains(old, end) {
			value = strings.ReplaceAll(value, escape(end), end)
		}
	}
	return value
}
