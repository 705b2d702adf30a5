/* Heat flows to each cell from its neighbours, in proportion to the difference. */
void stencil(const float *in, float *out, int width, int height, float rate)
{
    for (int i = 0; i < width * height; i++) {
        int x = i % width, y = i / width;
        double here = in[i], inflow = 0;
        if (x > 0)
            inflow += in[i - 1] - here;
        if (x < width - 1)
            inflow += in[i + 1] - here;
        if (y > 0)
            inflow += in[i - width] - here;
        if (y < height - 1)
            inflow += in[i + width] - here;
        out[i] = (float)(here + rate * inflow);
    }
}
