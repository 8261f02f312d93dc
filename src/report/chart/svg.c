/* The SVG elements, colours and number formats that every chart uses. */
#include "report/chart/svg.h"

#include "report/escape.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

void nv_svg_begin(nv_text *svg, const char *kind, const char *title, double width, double height)
{
    nv_text_add(svg,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"chart %s\" width=\"%.0f\" height=\"%.0f\" "
                "viewBox=\"0 0 %.0f %.0f\" font-family=\"Helvetica,Arial,sans-serif\" font-size=\"12\" "
                "role=\"img\" aria-label=\"",
                kind, width, height, width, height);
    nv_add_markup(svg, title);
    nv_text_add(svg, "\">\n");
    nv_svg_box(svg, 0, 0, width, height, "#fff", NULL);
    nv_text_add(svg, "<g font-size=\"14\" font-weight=\"bold\">");
    nv_svg_text(svg, NV_SVG_MARGIN, 18, "start", NV_SVG_INK, (width - 2 * NV_SVG_MARGIN) / 1.25, title);
    nv_text_add(svg, "</g>\n");
}

void nv_svg_end(nv_text *svg)
{
    nv_text_add(svg, "</svg>\n");
}

/* The width of one byte of UTF-8, in DejaVu Sans: Linux falls back on it, and it is wider than Helvetica. A
 * character's whole width goes to its first byte. */
static double byte_width(char letter)
{
    unsigned char byte = (unsigned char)letter;
    if (byte >= 0x80)
        return byte >= 0xc0 ? 10 : 0;
    if (strchr(" .,:;'/()-fijlrt", letter))
        return 4.1;
    return (letter >= 'A' && letter <= 'Z') || strchr("mw%=+<>#", letter) ? 10 : 7.3;
}

double nv_svg_text_width(const char *text)
{
    double width = 0;
    for (; *text; text++)
        width += byte_width(*text);
    return width;
}

void nv_svg_text(nv_text *svg, double x, double y, const char *anchor, const char *colour, double room,
                 const char *text)
{
    nv_text_add(svg, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" fill=\"%s\">", x, y + 4, anchor, colour);
    if (nv_svg_text_width(text) <= room) {
        nv_add_markup(svg, text);
    } else {
        int length = 0;
        double width = 12;
        while (text[length] && (byte_width(text[length]) == 0 || width + byte_width(text[length]) <= room))
            width += byte_width(text[length++]);
        char *cut = nv_format("%.*s…", length, text);
        nv_add_markup(svg, cut);
        free(cut);
        nv_svg_tip(svg, text);
    }
    nv_text_add(svg, "</text>\n");
}

void nv_svg_line(nv_text *svg, double x1, double y1, double x2, double y2, const char *colour)
{
    nv_text_add(svg, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\"/>\n", x1, y1, x2, y2, colour);
}

void nv_svg_box(nv_text *svg, double x, double y, double width, double height, const char *colour,
                const char *tip)
{
    nv_text_add(svg, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\">", x, y, width,
                height, colour);
    if (tip)
        nv_svg_tip(svg, tip);
    nv_text_add(svg, "</rect>\n");
}

void nv_svg_tip(nv_text *svg, const char *tip)
{
    nv_text_add(svg, "<title>");
    nv_add_markup(svg, tip);
    nv_text_add(svg, "</title>");
}

const char *nv_svg_colour(uint32_t index)
{
    /* Okabe and Ito's, with darker colours for their yellow and black, then four of Paul Tol's. */
    static const char *const palette[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
                                          "#5b3a8e", "#4d4d4d", "#999933", "#882255", "#44aa99", "#332288"};
    return palette[index % NV_COUNT(palette)];
}

nv_shown nv_svg_number(double value, const char *unit)
{
    nv_shown shown;
    bool whole = fabs(value) >= 1e4 && fabs(value) < 1e9;
    bool spaced = unit && *unit && *unit != '%';
    (void)snprintf(shown.text, sizeof shown.text, whole ? "%.0f%s%.20s" : "%.4g%s%.20s",
                   value == 0 ? 0 : value, spaced ? " " : "", unit ? unit : "");
    return shown;
}

double nv_legend_place(nv_legend_cursor *cursor, double width)
{
    if (cursor->x > cursor->left && cursor->x + width > cursor->right) {
        cursor->x = cursor->left;
        cursor->y += 18;
    }
    double x = cursor->x;
    cursor->x += width + 16;
    return x;
}
