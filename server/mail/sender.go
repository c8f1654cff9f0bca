// Package mail tells users what became of their jobs.
package mail

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"

	"gridiron/policy/pattern"
)

const (
	maxAddress = 254
	maxWaiting = 10_000
	timeout    = time.Minute
	// Close gives the waiting mail this long to leave.
	closeTimeout = 3 * time.Second
)

// quotedAddress is how a user's name with a blank or a backslash is written.
var quotedAddress = pattern.LazyRegexp(`^"([^"]+)"(@.+)$`)

// Resolve gives the address that a job's owner means, and checks it. Sites' templates have $USER in it, which nothing else expands.
func Resolve(written, owner string) (string, error) {
	address := strings.NewReplacer("$USER", owner, "${USER}", owner, "$LOGNAME", owner, "${LOGNAME}", owner).Replace(written)
	if strings.HasPrefix(address, "<") && strings.HasSuffix(address, ">") {
		address = address[1 : len(address)-1]
	}
	return address, CheckAddress(address)
}

// CheckAddress refuses whatever a mailer could take for an option, a file, a
// pipe or more than one address.
func CheckAddress(address string) error {
	if address == "" || len(address) > maxAddress {
		return fmt.Errorf("a mail address must have 1 to %d bytes", maxAddress)
	}
	bare := address
	if parts := quotedAddress().FindStringSubmatch(address); parts != nil {
		bare = strings.NewReplacer(`\\`, ".", " ", ".").Replace(parts[1]) + parts[2]
	}
	for i, r := range bare {
		switch {
		case unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_':
		case !strings.ContainsRune("@.-+=%'", r):
			return fmt.Errorf("the mail address %q is not allowed: it holds %q", address, r)
		case i == 0:
			return fmt.Errorf("the mail address %q is not allowed: it begins with %q", address, r)
		}
	}
	return nil
}

// Sender delivers notices in the background, in the order in which they were sent.
type Sender struct {
	log      *slog.Logger
	sendmail string
	timeout  time.Duration
	waiting  chan Notice
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// NewSender starts a Sender, which logs the mail that it cannot deliver.
func NewSender(log *slog.Logger) *Sender {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Sender{log: log, sendmail: "/usr/sbin/sendmail", timeout: timeout, waiting: make(chan Notice, maxWaiting), cancel: cancel}
	s.running.Go(func() {
		defer cancel()
		for notice := range s.waiting {
			s.distribute(ctx, notice)
			if ctx.Err() != nil {
				return
			}
		}
	})
	return s
}

// Send never blocks. It drops the notice if too many are waiting.
func (s *Sender) Send(notice Notice) {
	select {
	case s.waiting <- notice:
	default:
		s.log.Warn("mail dropped, since the mailer does not keep up", "job", notice.Record.Job, "waiting", maxWaiting)
	}
}

// Close delivers what it can in a few seconds, and drops the rest. Send must not be called afterwards.
func (s *Sender) Close() {
	close(s.waiting)
	defer time.AfterFunc(closeTimeout, s.cancel).Stop()
	s.running.Wait()
	if left := len(s.waiting); left > 0 {
		s.log.Warn("mail dropped, since the server is stopping", "notices", left)
	}
}

// distribute sends a message to each recipient or, in LAYOUT_ATTRIBUTES, one message to all.
func (s *Sender) distribute(ctx context.Context, notice Notice) {
	failed := func(err error, to ...string) bool {
		if err != nil {
			s.log.Warn("cannot send mail", "job", notice.Record.Job, "to", strings.Join(to, ","), "error", err)
		}
		return err != nil
	}
	var recipients []string
	for _, written := range notice.Recipients {
		if address, err := Resolve(written, notice.Record.Owner); !failed(err, written) {
			recipients = append(recipients, address)
		}
	}
	together := 1
	if notice.hasAttributes() {
		together = max(len(recipients), 1)
	}
	for some := range slices.Chunk(recipients, together) {
		failed(s.deliver(ctx, notice, some), some...)
	}
}

// command returns the mailer's command line, and its input.
func (s *Sender) command(notice Notice, recipients []string) (words []string, message string) {
	if notice.Mailer != "" {
		return append([]string{notice.Mailer, "-s", notice.subject()}, recipients...), notice.body()
	}
	words = []string{s.sendmail}
	if notice.From != "" {
		words = append(words, "-f", notice.From)
	}
	// Sites put scripts in sendmail's place that expect nothing but -f from Torque.
	if !notice.hasAttributes() {
		words = append(words, "-oi", "--")
	}
	return append(words, recipients...), headers(notice, recipients) + notice.body()
}

func (s *Sender) deliver(ctx context.Context, notice Notice, recipients []string) error {
	words, message := s.command(notice, recipients)
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var stderr firstBytes
	mailer := exec.CommandContext(ctx, words[0], words[1:]...)
	mailer.Stdin, mailer.Stderr = strings.NewReader(message), &stderr
	// A mailer is often a script, whose children must not outlast the limit either.
	mailer.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	mailer.Cancel = func() error { return syscall.Kill(-mailer.Process.Pid, syscall.SIGKILL) }
	// A mailer that succeeds may leave a child behind to do the delivery.
	mailer.WaitDelay = 100 * time.Millisecond
	if err := mailer.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s: %w %s", words[0], errors.Join(ctx.Err(), err), stderr)
	}
	return nil
}

func headers(notice Notice, recipients []string) string {
	subject, precedence := notice.subject(), ""
	if notice.hasAttributes() {
		precedence = "Precedence: bulk\n"
	}
	return "To: " + strings.Join(recipients, ",") + "\n" +
		"Subject: " + strings.ReplaceAll(mime.QEncoding.Encode("utf-8", subject), "?= =?", "?=\n =?") + "\n" + precedence +
		"Auto-Submitted: auto-generated\n" +
		"MIME-Version: 1.0\n" +
		"Content-Type: text/plain; charset=utf-8\n" +
		"Content-Transfer-Encoding: 8bit\n\n"
}

// firstBytes keeps as much of an output as is worth logging.
type firstBytes []byte

func (b *firstBytes) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), 500-len(*b))]...)
	return len(data), nil
}
