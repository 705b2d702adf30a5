/* At each site, Re tr of the product of links around the unit square, summed over the planes. */
#include "gauge_field.h"

void reference(const double *links, double *plaquette)
{
    for (int site = 0; site < SITE_COUNT; site++) {
        double sum = 0;
        for (int mu = 0; mu < 4; mu++) {
            for (int nu = mu + 1; nu < 4; nu++) {
                Hop square[] = {{mu, +1}, {nu, +1}, {mu, -1}, {nu, -1}};
                sum += creal(trace(transport(links, site, square, 4)));
            }
        }
        plaquette[site] = sum;
    }
}
