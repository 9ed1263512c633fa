# Stands in for your model: Laplace's law at 120 mmHg, for the radius $1 and the thickness $2.
awk -v radius="$1" -v thickness="$2" 'BEGIN { print "hoop (kPa)"; print 120 * 0.133322 * radius / thickness }' > stress.csv
