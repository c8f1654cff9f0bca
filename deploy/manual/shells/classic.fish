function __gridiron_classic
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l helper (dirname (realpath (command -s $words[1])))/../util/complete
    test -x $helper; or return
    set -l found ($helper (basename $words[1]) $words[-1] "$current")
    if test "$found" = :files
        __fish_complete_path "$current"
    else
        string join \n -- $found
    end
end
