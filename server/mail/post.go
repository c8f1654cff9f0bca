// Package mail tells users what became of their jobs.
package mail

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"os/exec"
	"strings"
	"syscall"
	"time"
	"unicode"
)

const (
	maxAddress = 254
	maxWaiting = 10_000
	timeLimit  = time.Minute
	// Close gives the waiting mail this long to leave.
	grace = 3 * time.Second
)

// CheckAddress refuses whatever a mailer could take for an option, a file, a
// pipe or more than one address.
func CheckAddress(address string) error {
	if address == "" || len(address) > maxAddress {
		return fmt.Errorf("a mail address must have 1 to %d bytes", maxAddress)
	}
	for i, r := range address {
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

// Post delivers notices in the background, in the order in which they were sent.
type Post struct {
	log       *slog.Logger
	sendmail  string
	timeLimit time.Duration
	waiting   chan Notice
	closing   chan struct{}
	closed    chan struct{}
	abandon   context.CancelFunc
}

// NewPost starts a post. It logs the mail that it cannot deliver.
func NewPost(log *slog.Logger) *Post {
	ctx, abandon := context.WithCancel(context.Background())
	p := &Post{
		log: log, sendmail: "/usr/sbin/sendmail", timeLimit: timeLimit, abandon: abandon,
		waiting: make(chan Notice, maxWaiting), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	go p.run(ctx)
	return p
}

// Send never blocks. It drops the notice if too many are waiting.
func (p *Post) Send(notice Notice) {
	select {
	case p.waiting <- notice:
	default:
		p.log.Warn("mail dropped, since the mailer does not keep up", "job", notice.Ending.Job, "waiting", maxWaiting)
	}
}

// Close delivers what it can in a few seconds, and drops the rest.
func (p *Post) Close() {
	close(p.closing)
	select {
	case <-p.closed:
	case <-time.After(grace):
	}
	p.abandon()
	<-p.closed
	if left := len(p.waiting); left > 0 {
		p.log.Warn("mail dropped, since the server is stopping", "notices", left)
	}
}

func (p *Post) run(ctx context.Context) {
	defer close(p.closed)
	for ctx.Err() == nil {
		select {
		case notice := <-p.waiting:
			for _, recipient := range notice.Recipients {
				if err := p.deliver(ctx, notice, recipient); err != nil {
					p.log.Warn("cannot send mail", "job", notice.Ending.Job, "to", recipient, "error", err)
				}
			}
		case <-p.closing:
			if len(p.waiting) == 0 {
				return
			}
		}
	}
}

func (p *Post) deliver(ctx context.Context, notice Notice, recipient string) error {
	if err := CheckAddress(recipient); err != nil {
		return err
	}
	subject, message := notice.subject(), notice.body()
	words := []string{notice.Mailer, "-s", subject, recipient}
	if notice.Mailer == "" {
		words = []string{p.sendmail, "-oi", "--", recipient}
		message = headers(recipient, subject) + message
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeLimit)
	defer cancel()
	var complaint firstBytes
	mailer := exec.CommandContext(ctx, words[0], words[1:]...)
	mailer.Stdin, mailer.Stderr = strings.NewReader(message), &complaint
	// A mailer is often a script, whose children must not outlast the limit either.
	mailer.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	mailer.Cancel = func() error { return syscall.Kill(-mailer.Process.Pid, syscall.SIGKILL) }
	// One that succeeds may leave a child behind to do the delivery.
	mailer.WaitDelay = 100 * time.Millisecond
	if err := mailer.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s: %w %s", words[0], errors.Join(ctx.Err(), err), complaint)
	}
	return nil
}

func headers(recipient, subject string) string {
	return "To: " + recipient + "\n" +
		"Subject: " + strings.ReplaceAll(mime.QEncoding.Encode("utf-8", subject), "?= =?", "?=\n =?") + "\n" +
		"Auto-Submitted: auto-generated\n" +
		"MIME-Version: 1.0\n" +
		"Content-Type: text/plain; charset=utf-8\n" +
		"Content-Transfer-Encoding: 8bit\n\n"
}

// firstBytes keeps as much as is worth logging.
type firstBytes []byte

func (b *firstBytes) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), 500-len(*b))]...)
	return len(data), nil
}
