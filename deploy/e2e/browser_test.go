//go:build browser

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// browser is a Chromium that looks at a cluster.
type browser struct {
	watched
	ctx context.Context
}

// hurry runs in every page before its own script. It shortens the page's pauses.
const hurry = `{
	const pause = setTimeout;
	window.setTimeout = (then, milliseconds) => pause(then, Math.min(milliseconds, 300));
}`

// browseAs starts a browser that belongs to a user. It can reach nothing but the cluster.
func (w watched) browseAs(name string) browser {
	account, err := user.Lookup(name)
	w.must(err)
	uid, _ := strconv.Atoi(account.Uid) // it is a number on Linux
	home := filepath.Join(w.dir, "browser-"+name)
	w.must(os.Chmod(w.dir, 0o755))
	w.must(os.Mkdir(home, 0o700))
	w.must(os.Chown(home, uid, -1))
	ctx, stop := context.WithTimeout(context.Background(), 2*patience)
	ctx, end := chromedp.NewExecAllocator(ctx,
		chromedp.ExecPath("chromium"), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.UserDataDir(home), chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE "+w.address),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Env("HOME="+home, "TMPDIR="+home), chromedp.StartTimeout(patience),
		chromedp.ModifyCmdFunc(func(command *exec.Cmd) {
			command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
		}))
	ctx, _ = chromedp.NewContext(ctx)
	// The browser is closed, and not killed, so that it has stopped writing to its folder when that is removed.
	w.t.Cleanup(func() { _ = chromedp.Cancel(ctx); end(); stop() })
	b := browser{w, ctx}
	b.do()
	_, err = chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: hurry})
	w.must(err)
	return b
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, actions...))
}

func result[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, action)
	b.must(err)
	return value
}

func (b browser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate("http://" + address))
}

// follow does something that leads to another page, and waits for that.
func (b browser) follow(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, action)
	b.must(err)
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.becomes(fmt.Sprintf("document.querySelector(%q) !== null", selector))
	b.follow(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) search(word string) {
	b.t.Helper()
	b.follow(chromedp.SendKeys(chromedp.ID("search"), word+kb.Enter))
}

// text is what a person can read in the first element that matches, with single spaces.
func (b browser) text(selector string) string {
	b.t.Helper()
	text := result(b, chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector)))
	return strings.Join(strings.Fields(text), " ")
}

// says waits until an element has all of some texts.
func (b browser) says(selector string, texts ...string) {
	b.t.Helper()
	b.until(func() error {
		for _, wanted := range texts {
			if !strings.Contains(b.text(selector), wanted) {
				return fmt.Errorf("%s lacks %q, in: %s", selector, wanted, b.text("body"))
			}
		}
		return nil
	})
}

func (b browser) lacks(selector string, texts ...string) {
	b.t.Helper()
	for _, unwanted := range texts {
		if text := b.text(selector); strings.Contains(text, unwanted) {
			b.t.Errorf("%s has %q, in: %s", selector, unwanted, text)
		}
	}
}

func (b browser) holds(condition string) {
	b.t.Helper()
	if !result(b, chromedp.Evaluate[bool](condition)) {
		b.t.Errorf("%s does not hold, in: %s", condition, b.text("body"))
	}
}

func (b browser) becomes(condition string) {
	b.t.Helper()
	b.until(func() error {
		if !result(b, chromedp.Evaluate[bool](condition)) {
			return fmt.Errorf("%s never holds, in: %s", condition, b.text("body"))
		}
		return nil
	})
}

// photograph leaves a screenshot, which `go test -artifacts` keeps.
func (b browser) photograph(name string) {
	picture := result(b, chromedp.FullScreenshot(100))
	b.must(os.WriteFile(filepath.Join(b.t.ArtifactDir(), name+".png"), picture, 0o644))
}
