# Copies a scdoc page, and replaces each line "; options COMMAND: GROUP" with that group of COMMAND --help.
# So the option tables are the only place where an option is described.

function escaped(text) {
    gsub(/[\\*_]/, "\\\\&", text)
    return text
}

function print_option(line,    gap, flags) {
    sub(/^ +/, "", line)
    gap = index(line "  ", "  ")
    flags = substr(line, 1, gap - 1)
    gsub(/(--[a-z-]+|^-[A-Za-z])/, "*&*", flags)
    printf "\n\n%s\n\t", flags
    separator = ""
    print_text(substr(line, gap))
}

# The lines are joined, because roff would take one that starts with a dot for a command.
function print_text(line) {
    sub(/^ +/, "", line)
    if (line != "") {
        printf "%s%s", separator, escaped(line)
        separator = " "
    }
}

function print_group(command, group,    help, line, inside, count) {
    help = "'" programs "'/" command " --help"
    while ((help | getline line) > 0) {
        if (line !~ /^ /)
            inside = index(line, group) == 1 && line ~ /:$/
        else if (inside && line ~ /^(  |      )-/ && ++count)
            print_option(line)
        else if (inside)
            print_text(line)
    }
    close(help)
    print ""
    if (!count) {
        print FILENAME ": " command " --help has no group " group >"/dev/stderr"
        exit 1
    }
}

/^; options / {
    split(substr($0, length("; options ") + 1), parts, ": ")
    print_group(parts[1], parts[2])
    next
}

{ print }
