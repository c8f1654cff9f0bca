package storage

import (
	"errors"
	"fmt"

	"gridiron/server/ledger"
)

// This file replaces the accounting's index in a folder whose Vault is not open. The store stays open meanwhile, which keeps a server out.

func withStored(dir string, use func(ledger.Stored) error) error {
	s, err := OpenStore(dir)
	if err != nil {
		return err
	}
	stored, err := storedIn(s)
	if err == nil {
		err = use(stored)
	}
	return errors.Join(err, s.Close())
}

// RebuildAccounting makes the index from what is left in the folder.
func RebuildAccounting(dir string) (rebuilt ledger.Rebuilt, err error) {
	err = withStored(dir, func(stored ledger.Stored) (err error) {
		rebuilt, err = ledger.Rebuild(dir, stored)
		return err
	})
	return rebuilt, err
}

// TakeAccounting makes the index from a copy of another server. It takes only the endings that the text file has had.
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
			for _, ending := range part.Records {
				offered = ending.Sequence
				if offered > stored.Dropped() {
					continue
				}
				if err := draft.Add(ending); err != nil {
					return err
				}
			}
		}
		if max(lost, offered) < stored.Dropped() {
			return fmt.Errorf("its accounting has come only as far as record %d", max(lost, offered))
		}
		if draft.Last() < stored.Dropped() {
			lost = stored.Dropped() // they have expired there
		}
		return draft.Install(min(lost, stored.Dropped()))
	})
}
