package storage

import (
	"errors"
	"fmt"

	"gridiron/server/ledger"
)

// withStored keeps the store open during a repair of the accounting, which keeps a server from starting in the folder.
func withStored(dir string, use func(ledger.Stored) error) error {
	st, stored, err := openStore(dir)
	if err != nil {
		return err
	}
	return errors.Join(use(stored), st.Close())
}

// RebuildAccounting replaces the accounting's index with one made from what is left in the folder. No Storage may be open.
func RebuildAccounting(dir string) (rebuilt ledger.Rebuilt, err error) {
	err = withStored(dir, func(stored ledger.Stored) (err error) {
		rebuilt, err = ledger.Rebuild(dir, stored)
		return err
	})
	return rebuilt, err
}

// TakeAccounting replaces the accounting's index with one made from another server's copy. No Storage may be open.
// It takes only the records that the store has dropped, whose lines the text file has already had.
func TakeAccounting(dir string, parts Parts) error {
	return withStored(dir, func(stored ledger.Stored) error {
		draft, err := ledger.NewDraft(dir)
		if err != nil {
			return err
		}
		defer draft.Discard()
		var lost, offered uint64
		for part, err := range parts {
			if err != nil {
				return err
			} else if part.Bucket != "" {
				break
			}
			lost = max(lost, part.Accounting.GetLastLost())
			for _, record := range part.Records {
				offered = record.Sequence
				if offered > stored.Dropped() {
					continue
				}
				if err := draft.Add(record); err != nil {
					return err
				}
			}
		}
		if max(lost, offered) < stored.Dropped() {
			return fmt.Errorf("its accounting has come only as far as record %d", max(lost, offered))
		}
		if draft.Last() < stored.Dropped() {
			lost = stored.Dropped() // the missing records have expired on that server
		}
		return draft.Install(min(lost, stored.Dropped()))
	})
}
