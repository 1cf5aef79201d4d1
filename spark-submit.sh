#!/usr/bin/env bash
# Run a cflib job through spark-submit, with cflib shipped to the executors.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

fail() { echo "cflib: $1" >&2; exit 2; }
usage="Usage: ./spark-submit.sh [SPARK OPTIONS] JOB [JOB OPTIONS], where JOB is one of:"
for script in "$here"/jobs/*.py; do usage+=" $(basename "$script" .py)"; done

spark_options=() py_files="" master="" archives="" defaults="" deploy_mode=client
while [[ ${1-} == -* ]]; do
  name=$1
  shift
  case $name in
    -h | --help) echo "$usage"; exit 0 ;;
    -v | --verbose | --supervise | --load-spark-defaults) spark_options+=("$name"); continue ;;
    --*=*) value=${name#*=} name=${name%%=*} ;;
    *) (($#)) || fail "$name needs a value. $usage"; value=$1; shift ;;
  esac
  case $name=$value in
    --py-files=*) py_files=$value; continue ;;
    --master=*) master=$value ;;
    --conf=spark.master=* | -c=spark.master=*) master=${master:-${value#*=}} ;;
    --properties-file=*) defaults=$value ;;
    --archives=*) archives=$value ;;
    --deploy-mode=*) deploy_mode=$value ;;
  esac
  spark_options+=("$name" "$value")
done
[[ -f $here/jobs/${1-}.py ]] || fail "There is no job '${1-}'. $usage"
job=$here/jobs/$1.py
shift

# Spark comes from SPARK_HOME, else the PATH, else the environment that `make` created.
if [[ -n ${SPARK_HOME-} ]]; then
  submit=$SPARK_HOME/bin/spark-submit
else
  submit=$(PATH=$PATH:$here/.venv/bin command -v spark-submit) ||
    fail "spark-submit was not found. Set SPARK_HOME, or run 'make install'."
fi
command -v "${JAVA_HOME:+$JAVA_HOME/bin/}java" >/dev/null ||
  fail "Spark needs Java 17 or later: install it (apt install openjdk-17-jre-headless) or set JAVA_HOME."
python=${PYSPARK_DRIVER_PYTHON:-${PYSPARK_PYTHON:-$(dirname "$submit")/python3}}
command -v "$python" >/dev/null || python=python3

# The site's settings say whether this is a cluster. Distributions keep them in /etc/spark/conf.
real_submit=$("$python" -c 'import os, sys; print(os.path.realpath(sys.argv[1]))' "$submit")
site_script=""
for folder in "${SPARK_CONF_DIR-}" "${real_submit%/*}/../conf" /etc/spark/conf; do
  [[ -n $defaults || ! -f $folder/spark-defaults.conf ]] || defaults=$folder/spark-defaults.conf
  [[ ! -f $folder/spark-env.sh ]] || site_script=$folder/spark-env.sh
done
site_setting() { [[ ! -f $defaults ]] || awk -F '[ \t=]+' -v key="$1" '$1 == key { print $2 }' "$defaults"; }
master=${master:-${MASTER:-$(site_setting spark.master)}}

settings=()
if [[ ${master:-local} == local || $master == local\[* ]]; then
  profile=local
  export PYSPARK_PYTHON=${PYSPARK_PYTHON:-$python} SPARK_LOCAL_IP=${SPARK_LOCAL_IP:-127.0.0.1}
  quiet=" -Dlog4j2.configurationFile=file:$here/conf/log4j2.properties"
  [[ " $* " != *" --verbose "* && $here != *" "* ]] || quiet=""
else
  profile=cluster quiet=""
  # An archive named with #environment is a packed Python, which the executors then run.
  if [[ $archives, == *"#environment,"* ]]; then
    export PYSPARK_PYTHON=./environment/bin/python
    settings+=(--conf "spark.yarn.appMasterEnv.PYSPARK_PYTHON=$PYSPARK_PYTHON")
  fi
fi
[[ $deploy_mode == cluster ]] || export PYSPARK_DRIVER_PYTHON=$python

# Passed one by one: --properties-file would hide the site's defaults, which a cluster needs.
while read -r name value; do
  [[ -n $name && $name != \#* ]] || continue
  [[ $profile == local || -z $(site_setting "$name") ]] || continue
  [[ $name != spark.driver.extraJavaOptions ]] || value+=$quiet
  [[ $profile != local || $name != spark.executorEnv.* ]] || export "${name##*.}=$value"
  settings+=(--conf "$name=$value")
done <"$here/conf/$profile.conf"

# Python caches no compiled code for a zip, which costs every process a second. But a site's
# script may replace PYTHONPATH.
if [[ $profile == local && -z $site_script ]]; then
  export PYTHONPATH=$here${PYTHONPATH:+:$PYTHONPATH}
else
  shipped=$(mktemp -d)
  trap 'rm -rf "$shipped"' EXIT
  "$python" -m zipfile -c "$shipped/cflib.zip" "$here/cflib"
  py_files=$shipped/cflib.zip${py_files:+,$py_files}
fi
[[ -z $py_files ]] || settings+=(--py-files "$py_files")

# In the background, so that a scheduler's SIGTERM reaches Spark at once.
"$submit" "${settings[@]}" ${spark_options[@]+"${spark_options[@]}"} "$job" "$@" &
trap 'kill $! 2>/dev/null; wait $!' TERM INT
wait $!
