# shellcheck shell=bash disable=SC1090,SC1091
# An interactive job's bash starts in POSIX mode, where it reads this file alone.
# It goes on as any login shell would, and then gets the job's commands back on its PATH.
set +o posix
shopt -u inherit_errexit 2>/dev/null
unset ENV
[[ $HISTFILE != ~/.sh_history ]] || HISTFILE=~/.bash_history

[[ ! -r /etc/profile ]] || . /etc/profile
if [[ -r ~/.bash_profile ]]; then
  . ~/.bash_profile
elif [[ -r ~/.bash_login ]]; then
  . ~/.bash_login
elif [[ -r ~/.profile ]]; then
  . ~/.profile
fi

eval "$GRIDIRON_AFTER_PROFILE"
unset GRIDIRON_AFTER_PROFILE
