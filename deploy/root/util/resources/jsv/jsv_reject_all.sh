#!/bin/sh
# Name this in jsv_url to take no new jobs for a while.
jsv_on_verify() { jsv_reject_wait 'the cluster is being maintained, and takes no new jobs'; }
# shellcheck disable=SC1091
. "$SGE_ROOT/util/resources/jsv/jsv_include.sh"
jsv_main
