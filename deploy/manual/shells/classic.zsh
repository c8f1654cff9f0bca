local helper=${${commands[$words[1]]:-$words[1]}:A:h:h}/util/complete
local -a found
[[ -x $helper ]] || return 1
found=(${(f)"$($helper $service "$words[CURRENT-1]" "$PREFIX")"})
case $found[1] in
  :files) _files ;;
  *=) compadd -S '' -a found ;;
  *)
    found=("${(@)found//:/\\:}")
    found=("${(@)found/$'\t'/:}")
    _describe -t values value found
    ;;
esac
