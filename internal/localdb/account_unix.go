//go:build unix

package localdb

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// account is who Postgres runs as. The zero value is the current user.
type account struct{ credential *syscall.Credential }

// accountFor picks another account when we are root, whom Postgres refuses, and
// lets it into the cluster's own directory. The parents stay as they are.
func accountFor(c *cluster) (account, error) {
	if os.Geteuid() != 0 {
		return account{}, nil
	}
	a := unprivileged()
	info, err := os.Stat(c.path(dataDir))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err == nil:
		if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
			a.credential = &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}
		} else { // restored from a copy that root made
			err = a.ownTree(c.path(dataDir))
		}
	}
	return a, errors.Join(err, os.Chmod(c.dir, 0o711))
}

func unprivileged() account {
	const nobody = 65534
	credential := &syscall.Credential{Uid: nobody, Gid: nobody}
	if u, err := user.Lookup("postgres"); err == nil {
		uid, uidErr := strconv.ParseUint(u.Uid, 10, 32)
		gid, gidErr := strconv.ParseUint(u.Gid, 10, 32)
		if uidErr == nil && gidErr == nil {
			credential.Uid, credential.Gid = uint32(uid), uint32(gid)
		}
	}
	return account{credential}
}

func (a account) own(path string) error {
	if a.credential == nil {
		return nil
	}
	return os.Lchown(path, int(a.credential.Uid), int(a.credential.Gid))
}

// ownTree hands over dir itself last, so that an interrupted pass is repeated.
func (a account) ownTree(dir string) error {
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		return a.own(path)
	})
	if err != nil {
		return err
	}
	return a.own(dir)
}
