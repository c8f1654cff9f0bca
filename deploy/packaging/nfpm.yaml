# Read by ./build, from the folder in which it has staged the files.
name: gridiron
version: ${VERSION}
release: "1"
arch: ${GOARCH}
section: admin
maintainer: The Gridiron project
description: |-
  Batch scheduler that runs Grid Engine and Torque jobs unchanged
  The server, the exec daemon, and the commands of both systems.
contents:
  - { src: usr, dst: /usr, type: tree }
  - { src: defaults, dst: /etc/default/gridiron, type: config|noreplace }
  # For programs that were linked with Torque's libtorque.so.2.
  - { src: ld.so.conf, dst: /etc/ld.so.conf.d/gridiron.conf }
  - { src: /usr/lib/gridiron/lib/gridiron/default/common/profile.sh, dst: /etc/profile.d/gridiron.sh, type: symlink }
  - { src: /usr/lib/gridiron/lib/gridiron/default/common/profile.csh, dst: /etc/profile.d/gridiron.csh, type: symlink, packager: rpm }
  - { src: /usr/lib/gridiron/lib/gridiron/default/common/profile.csh, dst: /etc/csh/login.d/gridiron.csh, type: symlink, packager: deb }
  # Debian's zsh does not look in site-functions.
  - { src: usr/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, packager: deb }
scripts:
  postinstall: scripts/after-install
  preremove: scripts/before-removal
  postremove: scripts/after-removal
# Whatever else has a qsub or a pbs-config.
overrides:
  deb:
    conflicts: [gridengine-client, torque-client, torque-client-x11, libtorque2-dev, slurm-wlm-torque, slurm-smd-torque, openpbs-client, openpbs-execution, openpbs-server]
  rpm:
    conflicts: [gridengine, torque-client, torque-devel, slurm-torque, openpbs-client, openpbs-execution, openpbs-server]
