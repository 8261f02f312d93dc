/* page.css and page.js as terminated text, which build.cmake embeds. */
#ifndef NV_REPORT_PAGE_ASSETS_H
#define NV_REPORT_PAGE_ASSETS_H

extern const unsigned char nv_page_css[];
extern const unsigned char nv_page_js[];

#endif
