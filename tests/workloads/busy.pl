# Keeps a Perl interpreter busy with a mix of work until it is killed.
use strict;
use warnings;

sub fibonacci {
    my ($n) = @_;
    return $n < 2 ? $n : fibonacci($n - 1) + fibonacci($n - 2);
}

sub shuffle_data {
    my %names = map { $_ => "item " . $_ * 7919 % 1000 } 1 .. 500;
    my $text = join ",", sort values %names;
    return scalar(() = $text =~ /item \d*7/g);
}

while (1) {
    fibonacci(14);
    shuffle_data();
}
